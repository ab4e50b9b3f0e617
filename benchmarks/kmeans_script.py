"""The usual pandas and scikit-learn script: `python kmeans_script.py TABLE K OUT`."""

import sys

import pandas as pd
from sklearn.cluster import KMeans

table = pd.read_csv(sys.argv[1], sep="\t", index_col=0)
values = table.to_numpy("float32")
scores = (values - values.mean(axis=1, keepdims=True)) / values.std(axis=1, keepdims=True)
labels = KMeans(int(sys.argv[2]), n_init=1, random_state=0).fit_predict(scores)
pd.DataFrame({"cluster": labels + 1}, table.index).to_csv(sys.argv[3], sep="\t")
