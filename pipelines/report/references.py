"""The works that a methods paragraph can cite."""

# citation in the text: reference
_WORKS = {
    "Bischof & Airoldi, 2012": (
        "Bischof, J., & Airoldi, E. (2012). Summarizing topical content with word frequency and exclusivity. "
        "Proceedings of the 29th International Conference on Machine Learning, 201–208."
    ),
    "de la Torre & Douglas, 2004": (
        "de la Torre, J., & Douglas, J. A. (2004). Higher-order latent trait models for cognitive diagnosis. "
        "Psychometrika, 69, 333–353."
    ),
    "Henson et al., 2009": (
        "Henson, R., Templin, J., & Willse, J. T. (2009). Defining a family of cognitive diagnosis models using "
        "log-linear models with latent variables. Psychometrika, 74, 191–210."
    ),
    "Masters, 1982": "Masters, G. N. (1982). A Rasch model for partial credit scoring. Psychometrika, 47, 149–174.",
    "Maydeu-Olivares & Joe, 2006": (
        "Maydeu-Olivares, A., & Joe, H. (2006). Limited information goodness-of-fit testing in multidimensional "
        "contingency tables. Psychometrika, 71, 713–732."
    ),
    "Mimno et al., 2011": (
        "Mimno, D., Wallach, H. M., Talley, E., Leenders, M., & McCallum, A. (2011). Optimizing semantic coherence in "
        "topic models. Proceedings of the Conference on Empirical Methods in Natural Language Processing, 262–272."
    ),
    "Roberts et al., 2019": (
        "Roberts, M. E., Stewart, B. M., & Tingley, D. (2019). stm: An R package for structural topic models. "
        "Journal of Statistical Software, 91, 1–40."
    ),
    "Rupp et al., 2010": (
        "Rupp, A., Templin, J., & Henson, R. A. (2010). Diagnostic measurement: Theory, methods, and applications. "
        "Guilford Press."
    ),
    "Templin & Bradshaw, 2013": (
        "Templin, J., & Bradshaw, L. (2013). Measuring the reliability of diagnostic classification model examinee "
        "estimates. Journal of Classification, 30, 251–275."
    ),
    "Vehtari et al., 2021": (
        "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B., & Bürkner, P.-C. (2021). Rank-normalization, folding, "
        "and localization: An improved R-hat for assessing convergence of MCMC. Bayesian Analysis, 16, 667–718."
    ),
}


def cited_in(text: str) -> list[str]:
    """The references for the citations in `text`, in alphabetical order."""
    return [reference for citation, reference in _WORKS.items() if citation in text]
