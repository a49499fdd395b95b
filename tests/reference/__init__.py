"""A slow and obvious evaluator of templates, in doubles, that shares nothing with the compiler.

syntax    the tree of a template and of its data
parser    text to tree
computing arithmetic, comparisons and aggregates
logic     the least model or the answer sets, their groundings and the cycle rule
tape      scalars that remember how they were computed
functions transformations and combinations
neurons   the formulas of rule and atom neurons, and every predicate's shape
learning  values of queries, losses, SGD and lazy Adam
"""
