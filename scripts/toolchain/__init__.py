"""Installs what LCA and its tests need into private folders.

pip installs uv, and uv builds the Python environments. Programs come from conda-forge, through py-rattler.

`entry`, `report`, `folder` and `environment` are loaded each time the plugin starts, so they import
what only a build needs inside the function that builds.
"""
