"""Changes to a model by hand. `engine.edits.edit.edit` applies them."""
