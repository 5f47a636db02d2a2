version: v2
lint:
  use:
    - STANDARD
    - COMMENTS
  # A stream uses the messages of its unary call.
  except:
    - RPC_REQUEST_RESPONSE_UNIQUE
    - RPC_REQUEST_STANDARD_NAME
    - RPC_RESPONSE_STANDARD_NAME
