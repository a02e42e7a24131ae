"""The works that a methods paragraph can cite."""

from mixdiag.plots.comparison import model_title

_MODELS = {
    "lcdm": "log-linear cognitive diagnosis model (LCDM; Henson et al., 2009)",
    "dina": "DINA model (Junker & Sijtsma, 2001)",
    "dino": "DINO model (Templin & Henson, 2006)",
    "nida": "NIDA model (Junker & Sijtsma, 2001)",
    "crum": "compensatory reparameterised unified model (C-RUM; see Rupp et al., 2010)",
    "rrum": "reduced reparameterised unified model (reduced RUM; see Rupp et al., 2010)",
    "mixed": "log-linear cognitive diagnosis family (Henson et al., 2009), with a model chosen for each item",
    "rasch": "Rasch model (Rasch, 1960)",
    "2pl": "two-parameter logistic model (2PL; Birnbaum, 1968)",
    "3pl": "three-parameter logistic model (3PL; Birnbaum, 1968)",
    "pcm": "partial-credit model (PCM; Masters, 1982)",
    "gpcm": "generalised partial-credit model (GPCM; Muraki, 1992)",
}

# citation in the text: reference
_WORKS = {
    "Akaike, 1974": (
        "Akaike, H. (1974). A new look at the statistical model identification. IEEE Transactions on Automatic "
        "Control, 19(6), 716–723."
    ),
    "Besag & Clifford, 1991": (
        "Besag, J., & Clifford, P. (1991). Sequential Monte Carlo p-values. Biometrika, 78(2), 301–304."
    ),
    "Birnbaum, 1968": (
        "Birnbaum, A. (1968). Some latent trait models and their use in inferring an examinee’s ability. In F. M. Lord "
        "& M. R. Novick (Eds.), Statistical theories of mental test scores (pp. 397–479). Addison-Wesley."
    ),
    "Bischof & Airoldi, 2012": (
        "Bischof, J., & Airoldi, E. (2012). Summarizing topical content with word frequency and exclusivity. "
        "Proceedings of the 29th International Conference on Machine Learning, 201–208."
    ),
    "Bock & Aitkin, 1981": (
        "Bock, R. D., & Aitkin, M. (1981). Marginal maximum likelihood estimation of item parameters: Application of "
        "an EM algorithm. Psychometrika, 46(4), 443–459."
    ),
    "Bock & Mislevy, 1982": (
        "Bock, R. D., & Mislevy, R. J. (1982). Adaptive EAP estimation of ability in a microcomputer environment. "
        "Applied Psychological Measurement, 6(4), 431–444."
    ),
    "Carroll et al., 2006": (
        "Carroll, R. J., Ruppert, D., Stefanski, L. A., & Crainiceanu, C. M. (2006). Measurement error in nonlinear "
        "models: A modern perspective (2nd ed.). Chapman & Hall/CRC."
    ),
    "Choi et al., 2021": (
        "Choi, H.-J., Kim, S., Cohen, A. S., Templin, J., & Copur-Gencturk, Y. (2021). Integrating a statistical topic "
        "model and a diagnostic classification model for analyzing items in a mixed format assessment. Frontiers in "
        "Psychology, 11, 579199. https://doi.org/10.3389/fpsyg.2020.579199"
    ),
    "Dayton & Macready, 1988": (
        "Dayton, C. M., & Macready, G. B. (1988). Concomitant-variable latent-class models. Journal of the American "
        "Statistical Association, 83(401), 173–178."
    ),
    "de la Torre & Chiu, 2016": (
        "de la Torre, J., & Chiu, C.-Y. (2016). A general method of empirical Q-matrix validation. Psychometrika, "
        "81(2), 253–273."
    ),
    "de la Torre & Douglas, 2004": (
        "de la Torre, J., & Douglas, J. A. (2004). Higher-order latent trait models for cognitive diagnosis. "
        "Psychometrika, 69(3), 333–353."
    ),
    "de la Torre, 2009": (
        "de la Torre, J. (2009). A cognitive diagnosis model for cognitively based multiple-choice options. Applied "
        "Psychological Measurement, 33(3), 163–183."
    ),
    "Friedman, 1997": (
        "Friedman, N. (1997). Learning belief networks in the presence of missing values and hidden variables. "
        "Proceedings of the 14th International Conference on Machine Learning, 125–133."
    ),
    "Gelman et al., 1996": (
        "Gelman, A., Meng, X.-L., & Stern, H. (1996). Posterior predictive assessment of model fitness via realized "
        "discrepancies. Statistica Sinica, 6(4), 733–760."
    ),
    "Gu & Xu, 2021": (
        "Gu, Y., & Xu, G. (2021). Sufficient and necessary conditions for the identifiability of the Q-matrix. "
        "Statistica Sinica, 31, 449–472."
    ),
    "Henson et al., 2009": (
        "Henson, R. A., Templin, J. L., & Willse, J. T. (2009). Defining a family of cognitive diagnosis models using "
        "log-linear models with latent variables. Psychometrika, 74(2), 191–210."
    ),
    "Hoerl & Kennard, 1970": (
        "Hoerl, A. E., & Kennard, R. W. (1970). Ridge regression: Biased estimation for nonorthogonal problems. "
        "Technometrics, 12(1), 55–67."
    ),
    "Holland & Thayer, 1988": (
        "Holland, P. W., & Thayer, D. T. (1988). Differential item performance and the Mantel-Haenszel procedure. In "
        "H. Wainer & H. I. Braun (Eds.), Test validity (pp. 129–145). Erlbaum."
    ),
    "Holm, 1979": (
        "Holm, S. (1979). A simple sequentially rejective multiple test procedure. Scandinavian Journal of Statistics, "
        "6(2), 65–70."
    ),
    "Jamshidian & Jennrich, 1997": (
        "Jamshidian, M., & Jennrich, R. I. (1997). Acceleration of the EM algorithm by using quasi-Newton methods. "
        "Journal of the Royal Statistical Society: Series B, 59(3), 569–587."
    ),
    "Junker & Sijtsma, 2001": (
        "Junker, B. W., & Sijtsma, K. (2001). Cognitive assessment models with few assumptions, and connections with "
        "nonparametric item response theory. Applied Psychological Measurement, 25(3), 258–272."
    ),
    "Liao et al., 2024": (
        "Liao, M., Jiao, H., & He, Q. (2024). Explanatory cognitive diagnosis models incorporating item features. "
        "Journal of Intelligence, 12(3), 32. https://doi.org/10.3390/jintelligence12030032"
    ),
    "Ma & de la Torre, 2016": (
        "Ma, W., & de la Torre, J. (2016). A sequential cognitive diagnosis model for polytomous responses. British "
        "Journal of Mathematical and Statistical Psychology, 69(3), 253–275."
    ),
    "Madison & Bradshaw, 2018": (
        "Madison, M. J., & Bradshaw, L. P. (2018). Assessing growth in a diagnostic classification model framework. "
        "Psychometrika, 83(4), 963–990."
    ),
    "Masters, 1982": (
        "Masters, G. N. (1982). A Rasch model for partial credit scoring. Psychometrika, 47(2), 149–174."
    ),
    "Maydeu-Olivares & Joe, 2006": (
        "Maydeu-Olivares, A., & Joe, H. (2006). Limited information goodness-of-fit testing in multidimensional "
        "contingency tables. Psychometrika, 71(4), 713–732."
    ),
    "Mimno et al., 2011": (
        "Mimno, D., Wallach, H. M., Talley, E., Leenders, M., & McCallum, A. (2011). Optimizing semantic coherence in "
        "topic models. Proceedings of the Conference on Empirical Methods in Natural Language Processing, 262–272."
    ),
    "Mislevy, 1991": (
        "Mislevy, R. J. (1991). Randomization-based inference about latent variables from complex samples. "
        "Psychometrika, 56(2), 177–196."
    ),
    "Muraki, 1992": (
        "Muraki, E. (1992). A generalized partial credit model: Application of an EM algorithm. Applied Psychological "
        "Measurement, 16(2), 159–176."
    ),
    "Neal, 2011": (
        "Neal, R. M. (2011). MCMC using Hamiltonian dynamics. In S. Brooks, A. Gelman, G. L. Jones, & X.-L. Meng "
        "(Eds.), Handbook of Markov chain Monte Carlo (pp. 113–162). Chapman & Hall/CRC."
    ),
    "Rasch, 1960": (
        "Rasch, G. (1960). Probabilistic models for some intelligence and attainment tests. Danish Institute for "
        "Educational Research."
    ),
    "Roberts et al., 2019": (
        "Roberts, M. E., Stewart, B. M., & Tingley, D. (2019). stm: An R package for structural topic models. Journal "
        "of Statistical Software, 91(2), 1–40."
    ),
    "Rupp et al., 2010": (
        "Rupp, A. A., Templin, J., & Henson, R. A. (2010). Diagnostic measurement: Theory, methods, and applications. "
        "Guilford Press."
    ),
    "Schwarz, 1978": ("Schwarz, G. (1978). Estimating the dimension of a model. Annals of Statistics, 6(2), 461–464."),
    "Self & Liang, 1987": (
        "Self, S. G., & Liang, K.-Y. (1987). Asymptotic properties of maximum likelihood estimators and likelihood "
        "ratio tests under nonstandard conditions. Journal of the American Statistical Association, 82(398), 605–610."
    ),
    "“Simplified CDM and IRT,” 2022": (
        "Simplified CDM and IRT: Parameter comparison. (2022, July 14). [Unsigned report]."
    ),
    "Spiegelhalter et al., 2002": (
        "Spiegelhalter, D. J., Best, N. G., Carlin, B. P., & van der Linde, A. (2002). Bayesian measures of model "
        "complexity and fit. Journal of the Royal Statistical Society: Series B, 64(4), 583–639."
    ),
    "Swaminathan & Rogers, 1990": (
        "Swaminathan, H., & Rogers, H. J. (1990). Detecting differential item functioning using logistic regression "
        "procedures. Journal of Educational Measurement, 27(4), 361–370."
    ),
    "Templin & Bradshaw, 2013": (
        "Templin, J., & Bradshaw, L. (2013). Measuring the reliability of diagnostic classification model examinee "
        "estimates. Journal of Classification, 30(2), 251–275."
    ),
    "Templin & Henson, 2006": (
        "Templin, J. L., & Henson, R. A. (2006). Measurement of psychological disorders using cognitive diagnosis "
        "models. Psychological Methods, 11(3), 287–305."
    ),
    "Vehtari et al., 2017": (
        "Vehtari, A., Gelman, A., & Gabry, J. (2017). Practical Bayesian model evaluation using leave-one-out "
        "cross-validation and WAIC. Statistics and Computing, 27(5), 1413–1432."
    ),
    "Vehtari et al., 2021": (
        "Vehtari, A., Gelman, A., Simpson, D., Carpenter, B., & Bürkner, P.-C. (2021). Rank-normalization, folding, "
        "and localization: An improved R-hat for assessing convergence of MCMC. Bayesian Analysis, 16(2), 667–718."
    ),
    "Vuong, 1989": (
        "Vuong, Q. H. (1989). Likelihood ratio tests for model selection and non-nested hypotheses. Econometrica, "
        "57(2), 307–333."
    ),
    "Warm, 1989": (
        "Warm, T. A. (1989). Weighted likelihood estimation of ability in item response theory. Psychometrika, 54(3), "
        "427–450."
    ),
    "Wolter, 2007": ("Wolter, K. M. (2007). Introduction to variance estimation (2nd ed.). Springer."),
}


def cited_model(model: str) -> str:
    """A model's full name with its citation, to follow "the"."""
    return _MODELS.get(model) or f"{model_title(model)} model"


def cited_in(text: str) -> list[str]:
    """The references for the citations in `text`, in alphabetical order."""
    return sorted((work for citation, work in _WORKS.items() if citation in text), key=str.casefold)
