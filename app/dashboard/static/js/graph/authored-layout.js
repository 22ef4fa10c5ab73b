// An author's arrangement of nodes, stretched to fit our cards, with straight edges.

const GAP = 22;
const ARROW_LENGTH = 10;
/** The cards are of another shape than the author's nodes, so x may stretch more than y, or less. */
const ASPECTS = [1, 1.3, 1 / 1.3, 1.7, 1 / 1.7, 2.2];
/** A few nodes that nearly coincide are moved apart, so that they do not blow up the whole. */
const MOST_TIMES_THE_MEDIAN = 2;

const apart = (sizes, a, b) => [(sizes[a].width + sizes[b].width) / 2 + GAP, (sizes[a].height + sizes[b].height) / 2 + GAP];

/** The least scale at which no two cards overlap, but for the few. */
function stretch(sizes, points) {
  function needed([x, y], a) {
    let most = 0;
    points.forEach(([otherX, otherY], b) => {
      const [across, down] = apart(sizes, a, b);
      const scale = Math.min(across / Math.abs(x - otherX), down / Math.abs(y - otherY));
      if (scale < Infinity) most = Math.max(most, scale);
    });
    return most;
  }
  const scales = points.map(needed).sort((a, b) => a - b);
  return Math.min(scales.at(-1), MOST_TIMES_THE_MEDIAN * scales[Math.floor((scales.length - 1) / 2)]);
}

/** From the top, each card moves down past those that it would cover. */
function separate(sizes, centres) {
  const placed = [];
  for (const a of [...centres.keys()].sort((one, other) => centres[one][1] - centres[other][1])) {
    const bands = placed
      .map((b) => [centres[b], apart(sizes, a, b)])
      .filter(([[x], [across]]) => Math.abs(x - centres[a][0]) < across - 1)
      .map(([[, y], [, down]]) => [y - down, y + down])
      .sort(([one], [other]) => one - other);
    for (const [top, bottom] of bands) if (centres[a][1] > top + 1 && centres[a][1] < bottom - 1) centres[a][1] = bottom;
    placed.push(a);
  }
}

function arranged(sizes, positions, aspect) {
  const points = positions.map(([x, y]) => [x * aspect, y]);
  const scale = stretch(sizes, points);
  const centres = points.map(([x, y]) => [x * scale, y * scale]);
  separate(sizes, centres);
  const ends = (axis, side) => centres.flatMap((centre, at) => [-1, 1].map((sign) => centre[axis] + (sign * sizes[at][side]) / 2));
  const [across, down] = [ends(0, "width"), ends(1, "height")];
  const [left, top] = [Math.min(...across), Math.min(...down)];
  return {
    width: Math.max(...across) - left,
    height: Math.max(...down) - top,
    centres: centres.map(([x, y]) => [x - left, y - top]),
  };
}

/** From border to border, as a Bézier curve and the tip of its arrow, which is how Graphviz gives it. */
function route(sizes, centres, [tail, head]) {
  const [[x, y], [toX, toY]] = [centres[tail], centres[head]];
  const [across, down] = [toX - x, toY - y];
  const inside = ({ width, height }) => Math.min(width / Math.abs(across), height / Math.abs(down)) / 2;
  const along = (share) => [x + share * across, y + share * down];
  const tip = 1 - inside(sizes[head]);
  const [start, end] = [along(inside(sizes[tail])), along(tip - ARROW_LENGTH / Math.hypot(across, down))];
  return { tip: along(tip), curve: [start, start, end, end] };
}

/** As `layOut`. positions: each node's centre in its author's drawing. */
export function layOutAsDrawn(sizes, edges, room, positions) {
  const shown = ({ width, height }) => Math.min(room.width / width, room.height / height, 1);
  const layouts = ASPECTS.map((aspect) => arranged(sizes, positions, aspect));
  const best = layouts.reduce((one, other) => (shown(other) > 1.1 * shown(one) ? other : one));
  return { ...best, routes: edges.map((edge) => route(sizes, best.centres, edge)) };
}
