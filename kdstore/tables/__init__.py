"""Reading and writing tables.

file -> Table (`formats`) -> column roles (`roles`) -> points (`points`) -> `source` to build, `queries` to ask.
"""
