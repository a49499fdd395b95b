"""Templates and facts as Python objects, spelt as in PyNeuraLogic.

    R.h(V.X)[2, 3] <= (R.f(V.Y), R.hidden.edge(V.Y, V.X))      prints as      {2,3} h(X) :- f(Y), *edge(Y, X).

The objects only print themselves, and the compiler checks the text. Each statement takes one line and remembers the
Python line that made it, so that the compiler's messages can point there.
"""
