"""Alembic's entry point. `app.db.database.Database.migrate` supplies the transaction."""

from alembic import context

context.configure(
    connection=context.config.attributes["connection"],
    version_table="dagfit_schema",
    render_as_batch=True,
)
context.run_migrations()
