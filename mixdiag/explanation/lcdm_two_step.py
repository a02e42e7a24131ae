explain_lcdm=None
