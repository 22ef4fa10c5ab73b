// Who is joined to whom. An edge is [parent, child].

export const edgeKey = (edge) => JSON.stringify(edge);

/** Each name's `parents` and `children`. */
export function relations(names, edges) {
  const found = new Map(names.map((name) => [name, { parents: [], children: [] }]));
  for (const [parent, child] of edges) {
    found.get(parent).children.push(child);
    found.get(child).parents.push(parent);
  }
  return found;
}

export const neighbours = ({ parents, children }) => [...parents, ...children];

/** The names within `steps` edges of `centre`, either way. */
export function neighbourhood(related, centre, steps) {
  const found = new Set([centre]);
  for (let step = 0; step < steps; step++) {
    for (const name of [...found]) for (const other of neighbours(related.get(name))) found.add(other);
  }
  return found;
}

/** The names along the cycle that one more edge would close, or null. */
export function cycleWith(edges, [parent, child]) {
  const paths = new Map([[child, [parent, child]]]);
  for (const [name, path] of paths) {
    if (name === parent) return path;
    for (const [from, to] of edges) if (from === name && !paths.has(to)) paths.set(to, [...path, to]);
  }
  return null;
}
