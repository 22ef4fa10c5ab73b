# Rscript with_bnlearn.R TASK NETWORK ROWS.csv: prints the median seconds, and then the answer.
# NETWORK is a BIF file, or for `gaussian` a model string. data.table is R's fastest reader.
suppressPackageStartupMessages(library(bnlearn))
arguments <- commandArgs(trailingOnly = TRUE)
data.table::setDTthreads(parallel::detectCores())

report <- function(work, answer) {
  seconds <- c()
  while (length(seconds) < 5 && sum(seconds) < 10) {
    seconds <- c(seconds, system.time(result <- work())[["elapsed"]])
  }
  cat(sprintf("%.12g", c(median(seconds), answer(result))), "\n")
}
read <- function(kind) data.table::fread(arguments[3], colClasses = kind, data.table = FALSE)

if (arguments[1] == "gaussian") {
  rows <- read("numeric")
  graph <- model2network(arguments[2])
  report(function() bn.fit(graph, rows, keep.fitted = FALSE),
         function(fitted) sum(unlist(coef(fitted))^2))
} else {
  graph <- bn.net(read.bif(arguments[2]))
  fit <- function(rows) bn.fit(graph, rows, replace.unidentifiable = TRUE)
  squares <- function(fitted) sum(unlist(coef(fitted))^2)
  rows <- read("factor")
  fitted <- fit(rows)
  switch(arguments[1],
         from_csv = report(function() fit(read("factor")), squares),
         fit = report(function() fit(rows), squares),
         likelihood = report(function() logLik(fitted, rows), as.numeric))
}
