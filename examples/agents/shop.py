"""The tools of every agent in this folder."""

STOCK = {"kettle": 4, "toaster": 0}


def count_stock(product: str) -> int:
    """Count a product's stock.

    Args:
        product: The product's name.
    """
    return STOCK[product]


def reserve(product: str, quantity: int) -> str:
    """Set stock aside for the customer.

    Args:
        product: The product's name.
        quantity: How many to set aside.
    """
    if quantity > STOCK[product]:
        raise ValueError(f"only {STOCK[product]} left")
    return "reserved"


TOOLS = {"count_stock": count_stock, "reserve": reserve}

# The same tools, as OpenAI's Chat API wants them described.
PRODUCT, QUANTITY = {"product": {"type": "string"}}, {"quantity": {"type": "integer"}}
SCHEMAS = [
    {
        "type": "function",
        "function": {"name": name, "parameters": {"type": "object", "properties": properties}},
    }
    for name, properties in {"count_stock": PRODUCT, "reserve": PRODUCT | QUANTITY}.items()
]
