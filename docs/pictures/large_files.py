import numpy as np
import pandas as pd

from pictures import MARK, PRIVATE, TRUE, panels


def draw(guide):
    figure, axes = panels(height=2.8)
    months = np.arange(1, 13)
    patients = [pd.read_parquet(f"visits/{month}.parquet")["patient"] for month in months]
    so_far = [pd.concat(patients[:month]) for month in months]
    axes.plot(months, [len(rows) for rows in so_far], color=TRUE, label="Rows")
    axes.plot(months, [rows.nunique() for rows in so_far], color=MARK, label="Distinct patients")
    axes.plot(12, guide.cs.people.value, "o", color=PRIVATE, label="People in the release")
    axes.set(xlabel="Monthly files read", ylabel="Count", xticks=months, ylim=0)
    axes.yaxis.set_major_formatter("{x:,.0f}")
    axes.legend(frameon=False)
    return figure
