from alembic import context

# The caller holds the transaction and the lock.
context.configure(connection=context.config.attributes["connection"], render_as_batch=True)
context.run_migrations()
