"""From a table to a report and a biplot: python examples/table_to_report.py [TABLE]"""

import sys
from pathlib import Path

import eigenlens as el

table = el.read(sys.argv[1] if len(sys.argv) > 1 else Path(__file__).with_name("penguins.csv"))
model = el.ProbabilisticPCA(2, scale=True).fit(table)  # It equals PCA unless there are gaps.
print(el.report(model, table, "report.html"))
el.plot.biplot(model, table).figure.savefig("biplot.png")
print("\nWrote report.html and biplot.png")
