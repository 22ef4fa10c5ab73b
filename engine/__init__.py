"""The mathematics: arrays in, arrays out. No HTTP, SQL, settings or printing."""
