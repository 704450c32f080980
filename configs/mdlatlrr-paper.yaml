# MDLatLRR as in Table I of its paper. The table's four rows are levels 1 to 4.
method: mdlatlrr
projection: l16
levels: 2
stride: 1
norm: nuclear
gains: published
precision: exact
