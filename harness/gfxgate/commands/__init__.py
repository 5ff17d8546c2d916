"""One module a subcommand, each with `register(app)`. They import nothing heavy until they run."""
