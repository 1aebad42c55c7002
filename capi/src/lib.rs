//! refcube-capi.
