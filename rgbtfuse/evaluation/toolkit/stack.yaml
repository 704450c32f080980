# The VOT-RGBT2019 protocol for vot-toolkit, whose own vot2019/rgbtir stack is the 2020 multi-start one.
# There is no `dataset` key, so the toolkit downloads nothing.
title: VOT-RGBT2019, supervised
experiments:
  baseline:
    type: rgbtfuse.evaluation.toolkit.experiment.Supervised
    repetitions: 15  # the toolkit stops after three identical runs
    skip_initialize: 5
    analyses:
      - {type: supervised_average_ar, sensitivity: 30, burnin: 10}
      - {type: supervised_eao_score, low: 108, high: 321}  # lengths 109 to 322: the toolkit counts from 0
      - {type: supervised_eao_curve}
      - {type: cumulative_failures}
