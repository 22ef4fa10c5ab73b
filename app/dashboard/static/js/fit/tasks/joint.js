import { h } from "../../dom.js";

export const jointTask = () => ({
  findsLags: true,
  main: h("p.muted", "It needs no choices. The model predicts any column, fills gaps, finds odd rows and draws new ones."),
  more: [],
  useColumns() {},
  request: () => ({ method: "joint" }),
});

export const seriesTask = () => ({
  ...jointTask(),
  isSeries: true,
  main: h("p.muted", "It finds the lags and the seasons by itself. To give them yourself, choose “Draw a graph”."),
});
