# Table III of the MDLatLRR paper: rgbtfuse eval DATASET --config configs/table3.yaml -o runs
# It needs the `deep` extra. Add --tracker gfsdcf for hand-crafted features alone.
tracker: gfsdcf-deep
input: [visible, thermal, fused]
protocol: supervised
levels: [1, 2, 3, 4]
stride: 4
precision: exact
projection: l16
norm: nuclear
gains: published
