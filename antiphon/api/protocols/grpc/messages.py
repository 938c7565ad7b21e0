"""The classes of antiphon.proto, compiled on import so that no generated code can fall behind it."""

from typing import Any

import grpc

pb: Any = grpc.protos("antiphon/api/rpc/antiphon.proto")
SERVICE = pb.DESCRIPTOR.services_by_name["Voice"]
