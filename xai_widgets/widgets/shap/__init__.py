"""Views of SHAP values."""
