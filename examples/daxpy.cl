// y = alpha * x + y, for the first n elements.
kernel void daxpy(int n, double alpha, global const double* x, global double* y) {
  int i = get_group_id(0) * get_enqueued_local_size(0) + get_local_id(0);
  if (i < n)
    y[i] = alpha * x[i] + y[i];
}
