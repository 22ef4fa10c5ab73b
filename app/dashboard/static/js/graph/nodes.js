/** The nodes that have a column in the data, by name. */
export const measuredNodes = ({ nodes }) => new Map(nodes.filter(({ latent, auxiliary }) => !latent && !auxiliary).map((node) => [node.name, node]));
