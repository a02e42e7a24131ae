# Writes results.csv: a row for each number, by case and quantity.
suppressMessages({library(TAM); library(CDM)})
x <- read.csv("irt.csv", row.names = 1)
s <- read.csv("students.csv", row.names = 1)
control <- list(nodes = seq(-9, 9, len = 91), conv = 1e-7, convD = 1e-8, convM = 1e-7, maxiter = 5000)
rows <- list()
keep <- function(case, ...) {
  values <- list(...)
  for (name in names(values)) {
    rows[[length(rows) + 1]] <<- data.frame(case, quantity = name, value = round(as.numeric(values[[name]]), 6))
  }
}
keep_irt <- function(case, fit, ...) {
  slope <- fit$B[, 2, 1]
  keep(case, log_likelihood = -fit$deviance / 2, difficulty = -fit$AXsi[, 2] / slope, discrimination = slope, ...)
}
by_group <- function(case, estimate, x, group) {
  fit <- estimate(x, group = group, control = control, verbose = FALSE)
  keep_irt(case, fit, mean = fit$beta, sd = sqrt(tapply(fit$variance, group, mean)))
}
by_group("rasch groups", tam.mml, x, s$group)
by_group("2pl groups", tam.mml.2pl, x, s$group)

linked <- x
linked[s$group == "a", 9:12] <- NA
linked[s$group == "b", 1:4] <- NA
by_group("rasch linked", tam.mml, linked, s$group)

fit <- tam.mml(x, Y = cbind(s$group == "b", s$x), pweights = s$weight, control = control, verbose = FALSE)
keep_irt("rasch regression", fit, coefficients = fit$beta[-1])

fit <- tam.mml(x, xsi.fixed = cbind(1:4, c(-1, -0.5, -0.5, 0)), control = control, verbose = FALSE)
keep_irt("rasch fixed", fit, mean = fit$beta, sd = sqrt(fit$variance))

y <- read.csv("diagnosis.csv", row.names = 1)
q <- read.csv("qmatrix.csv", row.names = 1)
fit <- gdina(y, q, rule = "DINA", weights = s$weight, conv.crit = 1e-7, dev.crit = 1e-7, progress = FALSE)
replicates <- s$weight * sapply(unique(s$zone), function(zone) ifelse(s$zone == zone, 2 * (s$school %% 2), 1))
design <- structure(list(wgt = s$weight, wgtrep = replicates, fayfac = 1, RR = 12), class = "IRT.repDesign")
invisible(capture.output(jackknife <- IRT.jackknife(fit, design)))
table <- jackknife$jpartable
# CDM's own errors are about the mean of its refits; the manuals of TIMSS and PISA take them about the full estimate.
table$jkse <- sqrt(rowSums((jackknife$parsM - table$value)^2))
# Two rows for each item come first, then the 8 profiles, the 3 shares who do not master, and the 3 who do.
guess <- table[seq(1, 29, by = 2), ]
rates <- table[42:44, ]
keep("dina jackknife", mastery_rate = rates$value, rate_se = rates$jkse, guess = guess$value, guess_se = guess$jkse)

keep(paste("TAM", packageVersion("TAM"), "and CDM", packageVersion("CDM")), version = 0)
write.csv(do.call(rbind, rows), "results.csv", row.names = FALSE, quote = FALSE)
