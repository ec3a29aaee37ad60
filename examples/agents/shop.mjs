// The tools of shop.py, for Node.
import { tool } from "ai";
import { z } from "zod";

const STOCK = { kettle: 4, toaster: 0 };

export const tools = {
  count_stock: tool({
    description: "Count a product's stock.",
    inputSchema: z.object({ product: z.string() }),
    execute: async ({ product }) => STOCK[product],
  }),
  reserve: tool({
    description: "Set stock aside for the customer.",
    inputSchema: z.object({ product: z.string(), quantity: z.number() }),
    execute: async ({ product, quantity }) => {
      if (quantity > STOCK[product]) throw new Error(`only ${STOCK[product]} left`);
      return "reserved";
    },
  }),
};
