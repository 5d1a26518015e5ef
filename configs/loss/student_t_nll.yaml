# Student's t for each target: prediction intervals that bear outliers.
_target_: student_t_nll
