"""Open a door once for each good grant on standard input. It needs only `pyjwt[crypto]`.

    mosquitto_sub -t veilface/front-door/grant |
        python door_relay.py front-door keys.json COMMAND...

`keys.json` is what `veilface grants keys` prints. COMMAND pulses the relay.
"""

import shutil
import subprocess
import sys
import time
from pathlib import Path

import jwt

door, key_file, *pulse = sys.argv[1:]
if not (pulse and shutil.which(pulse[0])):
    sys.exit("COMMAND is missing, or cannot be run")
started = time.time()
spent = {}  # The id of each grant that has opened the door, and when it expires.


def check(grant):
    keys = jwt.PyJWKSet.from_json(Path(key_file).read_text())  # Each time, since keys rotate.
    key = keys[jwt.get_unverified_header(grant)["kid"]]
    lenient = {"verify_iat": False}  # This clock may be a little behind.
    claims = jwt.decode(grant, key, ["ES256"], lenient, audience=door, issuer="veilface")
    if claims["jti"] in spent or claims["iat"] < started:  # A restart forgets what was spent.
        raise jwt.InvalidTokenError("it may have been used already")
    return claims


print(f"guarding {door}", flush=True)
for line in sys.stdin.buffer:
    try:
        claims = check(line.strip())
    except (jwt.PyJWTError, KeyError, OSError, ValueError) as error:
        print(f"stays shut: {str(error)!a}", flush=True)
        continue
    spent = {id_: expires for id_, expires in spent.items() if expires > time.time() - 3600}
    spent[claims["jti"]] = claims["exp"]
    print(f"opens for {claims['sub']}", flush=True)
    subprocess.run(pulse, stdin=subprocess.DEVNULL, check=False)
