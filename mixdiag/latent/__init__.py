"""The latent-class likelihood, whose classes are mastery profiles or the nodes of an ability scale."""
