# Table II of the MDLatLRR paper: rgbtfuse eval DATASET --config configs/table2.yaml -o runs
# It needs the `deep` extra. Add --tracker ladcf for hand-crafted features alone.
tracker: ladcf-deep
input: [visible, thermal, fused]
protocol: supervised
levels: [1, 2, 3, 4]
stride: 4
precision: exact
projection: l16
norm: nuclear
gains: published
