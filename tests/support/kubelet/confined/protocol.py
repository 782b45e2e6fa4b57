"""The kubelet's gRPC services, built from the descriptors in its own binary."""

import mmap
from concurrent.futures import ThreadPoolExecutor

import grpc
from google.protobuf import descriptor_pool, json_format, message_factory

_END = b"b\x06proto3"


class Protocol:
    def __init__(self, binary, package):
        name = f"staging/src/k8s.io/{package}/api.proto".encode()
        with binary.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            start = data.find(b"\n" + bytes([len(name)]) + name)
            serialized = data[start : data.find(_END, start) + len(_END)]
        self._pool = descriptor_pool.DescriptorPool()
        self._services = self._pool.AddSerializedFile(serialized).services_by_name

    def serve(self, socket, services, answerer):
        """`answerer.Method(request, context)` gives the fields of the response."""
        server = grpc.server(ThreadPoolExecutor(4))
        for service in map(self._services.get, services):
            handlers = {
                method.name: _handler(method, getattr(answerer, method.name))
                for method in service.methods
                if hasattr(answerer, method.name)
            }
            server.add_generic_rpc_handlers(
                [grpc.method_handlers_generic_handler(service.full_name, handlers)]
            )
        server.add_insecure_port(f"unix://{socket}")
        server.start()
        return server

    def call(self, socket, service, name, **fields):
        method = self._services[service].methods_by_name[name]
        request, response = _classes(method)
        with grpc.insecure_channel(f"unix://{socket}") as channel:
            send = channel.unary_unary(
                f"/{method.containing_service.full_name}/{name}",
                request.SerializeToString,
                response.FromString,
            )
            answer = send(request(**fields), timeout=60, wait_for_ready=True)
        return json_format.MessageToDict(answer, always_print_fields_with_no_presence=True)


def _classes(method):
    return map(message_factory.GetMessageClass, (method.input_type, method.output_type))


def _handler(method, answer):
    request, response = _classes(method)
    codecs = request.FromString, response.SerializeToString
    if method.server_streaming:
        return grpc.unary_stream_rpc_method_handler(
            lambda *call: (response(**fields) for fields in answer(*call)), *codecs
        )
    return grpc.unary_unary_rpc_method_handler(lambda *call: response(**answer(*call)), *codecs)
