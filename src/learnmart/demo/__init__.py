"""The whole job on the digits that ship with scikit-learn."""
