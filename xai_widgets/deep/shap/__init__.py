"""Deep SHAP and expected gradients."""
