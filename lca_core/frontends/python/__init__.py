"""What `import lca_core` offers."""
