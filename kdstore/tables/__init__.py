"""Reading tables.

`opening` turns a file into a `Table`, with what the file declares about itself. `plan` says which columns are what, and
`points` reads the coordinates. `source` feeds those to a build, and `queries` to a search. Whatever stops a build goes
through `stops`, which gathers every question into one error.
"""
