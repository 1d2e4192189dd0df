reach(A, B) :- link(A, B).
reach(A, B) :- link(A, C), reach(C, B).
link(a,b).
link(b,c).
link(d,e).
red(c).
