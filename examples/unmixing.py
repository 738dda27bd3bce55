"""Independent components recover three signals from three mixtures of them."""

import numpy as np

import eigenlens as el

rate, rng = 250, np.random.default_rng(0)
time = np.arange(2000) / rate
signals = np.column_stack([np.sin(7 * time), np.sign(np.sin(11 * time)), 2 * (1.3 * time % 1) - 1])
mixtures = (signals + rng.normal(0, 0.05, signals.shape)) @ rng.uniform(0.2, 1, (3, 3))

ica = el.FastICA().fit(mixtures)
for model in (el.PCA().fit(mixtures), ica):
    links = np.abs(np.corrcoef(signals.T, model.transform(mixtures).T)[:3, 3:])
    print(f"{type(model).__name__}: the worst signal correlates at {links.max(axis=1).min():.2f}")
el.plot.sources(ica, mixtures, rate=rate).figure.savefig("sources.png")
print("Wrote sources.png")
