# Rscript structure.R TABLE.csv ALGORITHM: one of bnlearn's searches, with its defaults.
# Prints the median seconds, the BIC (NaN for pc.stable), and then the edges.
suppressPackageStartupMessages(library(bnlearn))
arguments <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(arguments[1], colClasses = "factor", check.names = FALSE, na.strings = "")
rows <- rows[, sapply(rows, nlevels) > 1]  # bnlearn refuses a constant column.
search <- get(arguments[2])

seconds <- c()
while (length(seconds) < 5 && sum(seconds) < 10) {
  seconds <- c(seconds, system.time(graph <- search(rows))[["elapsed"]])
}
bic <- if (arguments[2] == "pc.stable") NaN else score(graph, rows)
cat(sprintf("%.4f\t%.6f\n", median(seconds), bic))
write.table(arcs(graph), sep = "\t", quote = FALSE, row.names = FALSE, col.names = FALSE)
