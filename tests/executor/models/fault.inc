/* One verifier serves every run: the environment variable FAULT is the number of the fault to inject, or 0 for none. */

byte fault;

#define choose_fault() c_code { now.fault = atoi (getenv ("FAULT")); }

inline lock(mutex) { atomic { !mutex; mutex = true } }
inline unlock(mutex) { mutex = false }
