"""A regular package, so that it goes ahead of the `tests` that gruut installs."""
