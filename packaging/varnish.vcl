# Varnish in front of Linkstone, for `--purge varnish`. It needs the xkey module (Debian: varnish-modules).
# Start varnishd with `-p http_resp_hdr_len=32k -p http_resp_size=64k`, since a destination may have 16 KiB.
vcl 4.1;

import std;
import xkey;

backend linkstone {
    .host = "127.0.0.1:8080";
}

# The machines with the command role. If a TLS proxy is one of these addresses, it must refuse the method PURGE.
acl purgers {
    "127.0.0.1";
    "::1";
}

sub vcl_recv {
    if (req.method == "PURGE") {
        if (client.ip !~ purgers) {
            return (synth(403));
        }
        if (!req.http.xkey-purge) {
            return (synth(400));
        }
        return (synth(200, "Purged"));
    }
    # No answer that may be kept depends on a cookie, and the dashboard needs its own.
    if (req.url !~ "/-/") {
        unset req.http.Cookie;
    }
}

sub vcl_synth {
    if (req.method == "PURGE" && resp.status == 200) {
        # Linkstone believes a purge only if the answer has this header.
        set resp.http.xkey-purged = xkey.purge(req.http.xkey-purge);
        return (deliver);
    }
}

sub vcl_backend_fetch {
    set bereq.http.X-Fetch-Began = std.real(time = now);
}

sub vcl_backend_response {
    # By default Varnish serves a copy for 10 s after its time, which could outlive a link's expiry.
    set beresp.grace = 0s;
    # Linkstone purges a second time after one second. A slower fetch might be stored after both purges.
    if (std.real(time = now) - std.real(bereq.http.X-Fetch-Began, 0) > 0.5) {
        set beresp.uncacheable = true;
    }
}

sub vcl_deliver {
    unset resp.http.xkey;
}
