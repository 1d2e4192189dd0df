f(A) :- reach(A, B), red(B).
