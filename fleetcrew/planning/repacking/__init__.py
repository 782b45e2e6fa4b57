"""Finds steps that move running pods onto fewer or cheaper nodes.

`board` proposes and checks one step, `search` chooses which nodes to try, and `sequence` sorts.
"""
