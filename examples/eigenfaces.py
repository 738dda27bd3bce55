"""Eigenfaces against a random basis: python examples/eigenfaces.py FOLDER

The folder, or zip, has a sub-folder of grey, equally sized photographs for each person.
"""

import sys

import numpy as np

import eigenlens as el

if len(sys.argv) != 2:
    sys.exit(__doc__)
photographs = el.read(sys.argv[1])
images = photographs.values.reshape(-1, *photographs.item_shape)
names = photographs.labels["label"].to_numpy()
faces = el.Eigenfaces().fit(images[::2], names[::2])
print(f"Recognised: {faces.score(images[1::2], names[1::2]):.1%} of the other half")

new = photographs.values[1::2] - faces.mean_
random = np.linalg.qr(np.random.default_rng(0).normal(size=faces.components_.T.shape))[0]
for name, basis in (("eigenfaces", faces.components_.T), ("random directions", random)):
    share = np.sum((new @ basis) ** 2) / np.sum(new**2)
    print(f"{faces.n_components_} {name} hold {share:.1%} of new faces")
el.plot.gallery(faces).figure.savefig("eigenfaces.png")
print("Wrote eigenfaces.png")
