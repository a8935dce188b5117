"""botocore's opinion of a request that dunnage signed, or of an RDS token. It sends nothing anywhere."""

import json
import os
import sys
from urllib.parse import parse_qsl, urlsplit

import botocore.session
from botocore.auth import SigV4Auth, SigV4QueryAuth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from botocore.validate import validate_parameters

KEYS = Credentials(os.environ["AWS_ACCESS_KEY_ID"], os.environ["AWS_SECRET_ACCESS_KEY"])


def signature(signer, request):
    return signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)


def judge_request(sent):
    headers = sent["headers"]
    stated = dict(part.split("=") for part in headers["authorization"].replace(",", "").split()[1:])
    _, _, region, service, _ = stated["Credential"].split("/")
    signed = {name: headers[name] for name in stated["SignedHeaders"].split(";")}
    request = AWSRequest("POST", f"http://{headers['host']}/", signed, sent["body"].encode())
    request.context["timestamp"] = headers["x-amz-date"]
    model = botocore.session.get_session().get_service_model(service)
    if "x-amz-target" in headers:
        prefix, operation = headers["x-amz-target"].split(".")
        parameters = json.loads(sent["body"])
        assert prefix == model.metadata["targetPrefix"]
        assert headers["content-type"] == f"application/x-amz-json-{model.metadata['jsonVersion']}"
    else:
        parameters = dict(parse_qsl(sent["body"]))
        operation = parameters.pop("Action")
        assert parameters.pop("Version") == model.api_version
    validate_parameters(parameters, model.operation_model(operation).input_shape)
    assert stated["Signature"] == signature(SigV4Auth(KEYS, model.signing_name, region), request)
    return [service, region, operation, parameters]


def judge_token(token):
    unsigned, _, stated = token.partition("&X-Amz-Signature=")
    query = dict(parse_qsl(urlsplit(f"https://{unsigned}").query))
    region = query["X-Amz-Credential"].split("/")[2]
    request = AWSRequest("GET", f"https://{unsigned}")
    request.context["timestamp"] = query["X-Amz-Date"]
    assert stated == signature(SigV4QueryAuth(KEYS, "rds-db", region), request)
    return [unsigned.split("/")[0], region, query["Action"], query["DBUser"], query["X-Amz-Expires"]]


question = json.loads(sys.argv[1])
print(json.dumps(judge_token(question["token"]) if "token" in question else judge_request(question["request"])))
