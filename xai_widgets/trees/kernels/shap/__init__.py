"""The kernels of SHAP values."""
