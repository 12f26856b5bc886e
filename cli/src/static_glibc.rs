//! Name lookups in a binary that has glibc linked in.

use std::ffi::{c_char, c_int};

/// glibc loads the plug-ins that `/etc/nsswitch.conf` names, such as mDNS. Those belong to the machine's own glibc, and
/// can crash a program that has another one linked in. The files in `/etc` and DNS need no plug-in.
#[expect(unsafe_code, reason = "glibc has no other switch for this")]
pub fn load_no_plug_ins() {
    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, services: *const c_char) -> c_int;
    }
    for (database, services) in [(c"hosts", c"files dns"), (c"passwd", c"files")] {
        // SAFETY: both are C strings that live for ever, and glibc only reads them.
        unsafe { __nss_configure_lookup(database.as_ptr(), services.as_ptr()) };
    }
}
