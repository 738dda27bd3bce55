"""Topics in sparse text: the docstrings of four SciPy modules, which stay a sparse matrix."""

import inspect

import numpy as np
from scipy import linalg, optimize, signal, stats
from sklearn.feature_extraction.text import TfidfVectorizer

import eigenlens as el

texts, modules = zip(
    *(
        (function.__doc__.split("Examples\n")[0], module.__name__)
        for module in (linalg, optimize, signal, stats)
        for _, function in inspect.getmembers(module, inspect.isfunction)
        if function.__doc__
    ),
    strict=True,
)
vectorizer = TfidfVectorizer(
    stop_words="english", token_pattern=r"\b[a-z]{4,}\b", min_df=4, max_df=0.3
)
counts, words = vectorizer.fit_transform(texts), vectorizer.get_feature_names_out()

model = el.PCA(5).fit(counts)
print(f"{counts.shape[0]} texts of {counts.shape[1]} words; {model.certificate_}")
for number, axis in enumerate(model.components_, 1):
    order = np.argsort(axis)
    print(f"PC{number}: {' '.join(words[order[:-6:-1]])}  against  {' '.join(words[order[:5]])}")
el.report(model, counts, "topics.html", labels={"module": modules}, variables=words)
print("Wrote topics.html")
