"""Running jobs. A worker holds a lease and a pool of warm processes, and supervises each job."""
