"""The files of a repository at two revisions, and the charts and remote sources that they name."""
