"""Other runtimes, and the measurements that set Sureshot beside them."""
