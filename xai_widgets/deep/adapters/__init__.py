"""Networks as models of tables and pictures, and scikit-learn's perceptrons as networks."""
