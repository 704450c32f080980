# The stream defaults, for stills that should match a video's frames.
method: mdlatlrr
projection: l16
levels: 2
stride: 4
norm: nuclear
gains: published
precision: fast
