"""The live console: the views over the catalog, with sign-in, review and releases. See docs/console.md."""
